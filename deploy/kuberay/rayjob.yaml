# The controller runs as the job's driver, in the head's pod. docs/how-to/deploy-a-service.md says how to apply it.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: adr
spec:
  entrypoint: >-
    sh /source/services/controller/job.sh
    /config/config.yaml --dir=/data/run --ray-address=auto --workers=8 --elastic
    --listen=0.0.0.0:50051 --tls-cert=/secrets/server.crt --tls-key=/secrets/server.key
    --tokens=/secrets/tokens --metrics=0.0.0.0:9090 --log-format=json
  # For the loss of the head's pod. KubeRay makes a new cluster, and the run resumes from the volume.
  backoffLimit: 100
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions: {mode: token}
    enableInTreeAutoscaling: true
    autoscalerOptions: {idleTimeoutSeconds: 120}
    headGroupSpec:
      rayStartParams: {num-cpus: "0", object-store-memory: "536870912", disable-usage-stats: "true"}
      template:
        metadata:
          labels: {app: adr, role: controller}
        spec:
          terminationGracePeriodSeconds: 120
          securityContext: {runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001}
          containers:
            - name: ray-head
              image: adr-controller:0.1.0
              securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
              env:
                # Ray kills a job 3 s after asking it to stop, unless this allows more.
                - {name: RAY_JOB_STOP_WAIT_TIME_S, value: "110"}
                # Without a server, MLflow's copy is kept in the run directory.
                # - {name: MLFLOW_TRACKING_URI, value: "http://mlflow:5000"}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: grpc, containerPort: 50051}
                - {name: adr-metrics, containerPort: 9090}
              resources:
                requests: {cpu: "2", memory: 4Gi}
                limits: {memory: 6Gi}
              volumeMounts:
                - {name: run, mountPath: /data}
                - {name: config, mountPath: /config, readOnly: true}
                - {name: secrets, mountPath: /secrets, readOnly: true}
              # The job is submitted once this pod is ready, so readiness must not wait for adr.
              readinessProbe:
                tcpSocket: {port: dashboard}
                periodSeconds: 5
              livenessProbe:
                httpGet: {path: /livez, port: adr-metrics}
                initialDelaySeconds: 600
                periodSeconds: 20
                timeoutSeconds: 10
                failureThreshold: 6
              # SIGTERM goes to Ray, so pass it to adr first, and wait until it has ended.
              lifecycle:
                preStop:
                  exec:
                    command:
                      - sh
                      - -c
                      - >-
                        touch /tmp/adr-evicted; lock=/data/run/adr.lock; pid=$(cat $lock);
                        flock -n $lock true
                        || { kill -TERM $pid; while kill -0 $pid 2>/dev/null; do sleep 1; done; }
          volumes:
            - {name: run, persistentVolumeClaim: {claimName: adr-run}}
            - {name: config, configMap: {name: adr-config}}
            - {name: secrets, secret: {secretName: adr-secrets, defaultMode: 0440}}
    workerGroupSpecs:
      - groupName: workers
        replicas: 0
        minReplicas: 0
        maxReplicas: 8
        rayStartParams: {num-cpus: "1", object-store-memory: "536870912"}
        template:
          metadata:
            labels: {app: adr, role: worker}
          spec:
            securityContext: {runAsNonRoot: true, runAsUser: 10001}
            containers:
              - name: ray-worker
                image: adr-worker:0.1.0
                securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}
                resources:
                  requests: {cpu: "1", memory: 1500Mi}
                  limits: {memory: 3Gi}
                # KubeRay's own probes need wget, which the image lacks.
                readinessProbe:
                  httpGet: {path: /api/local_raylet_healthz, port: 52365}
                  periodSeconds: 5
                livenessProbe:
                  httpGet: {path: /api/local_raylet_healthz, port: 52365}
                  initialDelaySeconds: 60
                  periodSeconds: 20
                  timeoutSeconds: 10
                  failureThreshold: 6
