"""TILDE (Blockeel and De Raedt): first-order classification and regression trees."""
