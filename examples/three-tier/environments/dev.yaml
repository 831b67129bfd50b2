parameters:
  image: cirros
  flavor: m1.tiny
  office: 192.0.2.0/24
