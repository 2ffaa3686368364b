"""Groups with weights, partitions, taxonomies and clusters, and what is counted on them."""
