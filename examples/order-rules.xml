<!-- xdmsql load examples/orders.xml; xdmsql apply examples/order-rules.xml -->
<XDM-TRANSITION>
  <XDM-STATEMENT>
    <MINE-RULE>
      <SOURCE item="orders"/>
      <GROUPING select="order"/>
      <RULE-SCHEMA>
        <BODY-SCHEMA><RULE-ELEMENT name="sku" select="line/@sku"/></BODY-SCHEMA>
        <HEAD-SCHEMA><RULE-ELEMENT name="sku" select="line/@sku"/></HEAD-SCHEMA>
      </RULE-SCHEMA>
      <MEASURES><SUPPORT count="2"/><CONFIDENCE threshold="60%"/></MEASURES>
      <OUTPUT Type="RULE-SET" Name="order rules"/>
    </MINE-RULE>
  </XDM-STATEMENT>
  <XDM-STATEMENT>
    <SELECT-DATA>
      <SOURCE item="order rules"/>
      <DATA-UNIT select="RULE" where="CONFIDENCE/@value = 1"/>
      <OUTPUT Name="certain rules"/>
    </SELECT-DATA>
  </XDM-STATEMENT>
</XDM-TRANSITION>
