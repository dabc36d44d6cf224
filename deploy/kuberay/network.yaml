# Robots reach gRPC, and nothing of Ray.
apiVersion: v1
kind: Service
metadata:
  name: adr
spec:
  type: ClusterIP  # LoadBalancer, for robots outside the cluster.
  selector: {app: adr, role: controller}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: adr
spec:
  podSelector:
    matchLabels: {app: adr}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 50051}]
    - from: [{namespaceSelector: {}}]
      ports: [{port: 9090}]
    - from:
        - podSelector:
            matchLabels: {app: adr}
    # KubeRay's operator, and the pod that submits the job.
    - from:
        - podSelector: {}
        - namespaceSelector: {}
          podSelector:
            matchLabels: {app.kubernetes.io/component: kuberay-operator}
      ports: [{port: 8265}]
