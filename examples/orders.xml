<orders>
  <order id="101" day="2026-04-01" shop="north"><line sku="tent"/><line sku="pegs"/><line sku="lamp"/></order>
  <order id="102" day="2026-04-01" shop="south"><line sku="stove"/><line sku="gas"/></order>
  <order id="103" day="2026-04-02" shop="north"><line sku="tent"/><line sku="pegs"/></order>
  <order id="104" day="2026-04-03" shop="south"><line sku="stove"/><line sku="gas"/><line sku="lamp"/></order>
  <order id="105" day="2026-04-03" shop="north"><line sku="tent"/><line sku="pegs"/><line sku="gas"/></order>
  <order id="106" day="2026-04-04" shop="south"><line sku="lamp"/></order>
</orders>
