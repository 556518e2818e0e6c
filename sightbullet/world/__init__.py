"""`World` and `Snapshot`, and the choice between colliders and visual shapes for each link."""
