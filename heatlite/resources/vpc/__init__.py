"""The types of EC2's virtual private clouds, made of Neutron's objects as in Heat."""
