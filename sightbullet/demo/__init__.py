"""The demo's window, its keys and sliders, and its recordings."""
