"""What all cores share: their contract, their options, arithmetic and memories."""
