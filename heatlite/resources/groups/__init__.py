"""Groups of similar resources, and the policies that resize them.

A group is a nested stack. The manual's page "Groups and scaling" shows how to use one.
"""
