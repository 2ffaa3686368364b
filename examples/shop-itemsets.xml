<!-- The itemsets of one shop. It needs values for $shop and $support. -->
<XDM-TRANSITION>
  <XDM-STATEMENT>
    <MINE-ITEMSETS>
      <SOURCE item="orders"/>
      <GROUPING select="order[@shop = $shop]"/>
      <ITEMSET-SCHEMA><RULE-ELEMENT name="sku" select="line/@sku"/></ITEMSET-SCHEMA>
      <MEASURES><SUPPORT threshold="$support"/></MEASURES>
      <OUTPUT Type="ITEMSETS" Name="sets $shop"/>
    </MINE-ITEMSETS>
  </XDM-STATEMENT>
</XDM-TRANSITION>
