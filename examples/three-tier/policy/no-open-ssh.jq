# Reads a plan's JSON, and fails if a change would let anyone on the internet reach port 22.
#
#     jq --raw-output --from-file policy/no-open-ssh.jq plan.json
#
# A value that is masked, or known only after apply, counts as the most open that it could be.

def number($default): (tonumber? | select(. >= 0)) // $default;

# The rules in a change, in one form. They are told by their properties, since an environment
# may give a type another name.
def rules:
  .after_unknown as $unknown
  | def is_set($path): (. // "") != "" or ($path | IN($unknown[]));
    def each($name; form):
      if ($name | IN($unknown[])) or (.[$name] | type == "string") then {}
      else .[$name] // [] | to_entries[] | "\($name)[\(.key)]" as $at | .value | {at: $at, rule: .} | form
      end;
    def neutron($group): {direction, protocol, from: .port_range_min, to: .port_range_max,
                          prefix: .remote_ip_prefix, has_group: $group};
    .after // {}
  | (select(has("security_group") and has("direction"))
     | neutron(.remote_group | is_set("remote_group"))),
    (select(has("rules") and (has("policies") | not))
     | each("rules"; .at as $at | .rule | objects // {}
       | neutron(.remote_mode == "remote_group_id"
                 or (.remote_ip_prefix == null and (.remote_group_id | is_set("\($at).remote_group_id")))))),
    (select(has("SecurityGroupIngress"))
     | each("SecurityGroupIngress"; .at as $at | .rule | objects // {}
       | {protocol: .IpProtocol, from: .FromPort, to: .ToPort, prefix: .CidrIp,
          has_group: ((.SourceSecurityGroupId | is_set("\($at).SourceSecurityGroupId"))
                      or (.SourceSecurityGroupName | is_set("\($at).SourceSecurityGroupName")))}));

def opens_ssh:
  .direction != "egress"
  and (.protocol | tostring | ascii_downcase | IN("null", "", "******", "any", "-1", "0", "6", "tcp"))
  and (.from | number(0)) <= 22 and (.to | number(65535)) >= 22
  and (.has_group | not)
  and (.prefix // "" | IN("", "******") or (split("/")[1] | number(128)) < 8);

[.changes[] | select(any(rules; opens_ssh)) | "\(.path) opens port 22 to the world\n"]
| if . == [] then "The plan keeps port 22 closed." else add | halt_error(1) end
