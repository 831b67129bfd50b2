"""Nested stacks whose template is given as a property.

The usual way to nest a stack needs neither type: give the template's file as a resource's `type`.
"""
