"""What the families' commands share in writing a statement from options."""
