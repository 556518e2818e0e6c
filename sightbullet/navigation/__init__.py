"""How to get there: free space, planning, following and avoiding."""
