"""Questions about sets of elements: overlap, domains and mappings."""
