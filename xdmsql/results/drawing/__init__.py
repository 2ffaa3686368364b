"""Drawing charts as HTML and SVG, for the families and the report."""
