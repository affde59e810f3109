"""The one shuffle: block files, placement, combining, grouping and sorting, all within a memory budget."""
