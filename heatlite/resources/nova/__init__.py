"""Servers, their key pairs and placement, and the flavors and host aggregates behind them.

Floating IPs and security groups are with Neutron's types, and volume attachments with Cinder's.
"""
