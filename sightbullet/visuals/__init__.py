"""Visual geometry: what the renderer draws, read back from the engine and traced here."""
