"""Thin wrappers around PyBullet. Only this package imports PyBullet, and it holds no sight logic.

An argument named `client` is either PyBullet's `physicsClientId` or the `Client` object for that
id, as its type shows. A link index of -1 means a body's base.
"""
