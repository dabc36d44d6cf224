# A block volume: SQLite and file locks are unreliable on a network file system.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: adr-run
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 20Gi}
