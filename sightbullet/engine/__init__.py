"""Thin wrappers around PyBullet. Only this package imports PyBullet, and it holds no sight logic.

An argument named `client` is PyBullet's `physicsClientId` if its type is `int`, and otherwise the
`Client` object for that id. A link index of -1 means a body's base.
"""
