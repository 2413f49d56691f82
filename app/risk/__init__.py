"""Pure maths: arrays and a Generator in, frozen results out."""
