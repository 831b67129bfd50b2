heat_template_version: 2021-04-16
description: A scaling group, and one alarm of each type.

resources:
  workers:
    type: OS::Heat::AutoScalingGroup
    properties:
      min_size: 1
      max_size: 5
      resource:
        type: OS::Nova::Server
        properties:
          image: debian-12
          flavor: m1.small
          networks: [{network: private}]
          metadata: {metering.server_group: workers}

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1

  group_memory:
    type: OS::Aodh::GnocchiAggregationByResourcesAlarm
    properties:
      metric: memory.usage
      resource_type: instance
      query: '{"=": {"server_group": "workers"}}'
      aggregation_method: mean
      comparison_operator: gt
      threshold: 1500
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  server_memory:
    type: OS::Aodh::GnocchiResourcesAlarm
    properties:
      metric: memory.usage
      resource_type: instance
      resource_id: {get_attr: [workers, resource.0]}
      aggregation_method: mean
      comparison_operator: gt
      threshold: 1500
      alarm_actions: [https://pager.example.org/memory]

  backlog:
    type: OS::Aodh::GnocchiAggregationByMetricsAlarm
    properties:
      metrics: [5f3a1c0e-7b52-4d0a-9c41-2e6d8b7a9f10]
      aggregation_method: max
      comparison_operator: gt
      threshold: 1000
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  requests:
    type: OS::Aodh::PrometheusAlarm
    properties:
      query: sum(rate(http_requests_total[5m]))
      comparison_operator: gt
      threshold: 200
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  server_error:
    type: OS::Aodh::EventAlarm
    properties:
      event_type: compute.instance.update
      query: [{field: traits.state, op: eq, value: error}]
      alarm_actions: [https://pager.example.org/error]

  either_backlog:
    type: OS::Aodh::CompositeAlarm
    properties:
      composite_rule:
        operator: or
        rules:
          - type: gnocchi_aggregation_by_metrics_threshold
            metrics: [5f3a1c0e-7b52-4d0a-9c41-2e6d8b7a9f10]
            aggregation_method: max
            comparison_operator: gt
            threshold: 1000
          - type: gnocchi_aggregation_by_metrics_threshold
            metrics: [c81d4e2e-bcf2-41e6-869b-7df92533d2db]
            aggregation_method: max
            comparison_operator: gt
            threshold: 50
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  balancer:
    type: OS::Octavia::LoadBalancer
    properties: {vip_subnet: private-subnet}

  pool:
    type: OS::Octavia::Pool
    properties: {loadbalancer: {get_resource: balancer}, protocol: TCP, lb_algorithm: ROUND_ROBIN}

  unhealthy_members:
    type: OS::Aodh::LBMemberHealthAlarm
    properties:
      pool: {get_resource: pool}
      stack: {get_param: OS::stack_id}
      autoscaling_group_id: {get_resource: workers}
      alarm_actions: ["trust+heat://"]

  cpu:
    type: OS::Aodh::Alarm
    properties:
      meter_name: cpu_util
      statistic: avg
      comparison_operator: gt
      threshold: 50
      matching_metadata: {server_group: workers}
      alarm_actions: [{get_attr: [grow, alarm_url]}]

  aws_cpu:
    type: AWS::CloudWatch::Alarm
    properties:
      MetricName: cpu_util
      Statistic: Average
      ComparisonOperator: GreaterThanThreshold
      Threshold: 50
      Period: 60
      EvaluationPeriods: 1
      AlarmActions: [{get_attr: [grow, alarm_url]}]
