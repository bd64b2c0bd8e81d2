"""Finding faults and explaining incidents."""
