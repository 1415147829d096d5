"""Pure maths on arrays. No I/O and no models."""
