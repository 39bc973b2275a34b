"""What was released keeps working: programs written against it, and the files that it stored.

Lines and files in `stored/` are added, never changed or removed.
"""
