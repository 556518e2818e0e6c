"""Jointed chains: their motion, which needs no engine, and their bodies."""
