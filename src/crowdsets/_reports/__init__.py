"""Tables for people: of annotators, of items, and of how good the labels are."""
