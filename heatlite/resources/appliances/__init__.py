"""AWS's load balancer and database. Each is a nested stack around one server.

The server is on the network where an `AWS::EC2::Instance` would go, and speaks IPv4. The option
`[appliances] image` names its image, which must be a current Debian or Ubuntu with cloud-init that
can reach its package mirror. `--simulate` needs none. Both types are tested on Debian 12.

Each is complete when its program answers, also after its server is rebuilt or replaced. The server
reports that with a signal, so it must be able to reach the service or, on the command line, Swift.
With neither, the resource is complete as soon as the server is active.

If the program does not start, or no signal comes for 30 minutes, the resource fails. Read the
server's console log, remove the cause, and mark `NAME.server` unhealthy.
"""
