parameters:
  image: debian-13
  flavor: m1.medium
  office: 192.0.2.0/24
  web_servers: 3
  database_size: 50
