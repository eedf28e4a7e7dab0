# A Dask cluster, and a job that clusters /data/edges.parquet on it. Put your image's name in place of
# registry.example/gpuasm, and the graph on a ReadWriteMany claim called gpuasm-data. Then:
#
#   kubectl apply -f docker/kubernetes.yaml
#   kubectl logs -f job/gpuasm
#   kubectl delete -f docker/kubernetes.yaml
#
# Dask runs whatever it is sent. So the service has no outside address, and this policy shuts out all other pods,
# provided that the cluster's network plugin enforces policies.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: gpuasm
spec:
  podSelector:
    matchLabels: { app: gpuasm }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: gpuasm }
---
apiVersion: v1
kind: Service
metadata:
  name: gpuasm-scheduler
spec:
  type: ClusterIP
  selector: { app: gpuasm, role: scheduler }
  ports:
    - port: 8786
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpuasm-scheduler
spec:
  strategy: { type: Recreate } # two schedulers behind one service would split the workers
  selector:
    matchLabels: { app: gpuasm, role: scheduler }
  template:
    metadata:
      labels: { app: gpuasm, role: scheduler }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: scheduler
          image: registry.example/gpuasm:0.4.0
          command: [dask, scheduler]
          # Even with --no-dashboard, Dask serves HTTP on every interface unless it is given an address.
          args: ["--host=$(POD_IP)", --port=8786, --no-dashboard, "--dashboard-address=127.0.0.1:8787"]
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          readinessProbe:
            tcpSocket: { port: 8786 }
          resources:
            limits: { cpu: "1", memory: 2Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
      volumes:
        - { name: scratch, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: gpuasm-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: gpuasm, role: worker }
  template:
    metadata:
      labels: { app: gpuasm, role: worker }
    spec:
      automountServiceAccountToken: false
      containers:
        - name: worker
          image: registry.example/gpuasm:0.4.0
          command: [dask, worker]
          args:
            - tcp://gpuasm-scheduler:8786
            - --host=$(POD_IP)
            - --nthreads=1
            - --no-dashboard
            - --dashboard-address=127.0.0.1:0
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: { fieldPath: status.podIP }
          resources:
            limits: { cpu: "4", memory: 16Gi } # for a GPU, add nvidia.com/gpu: 1
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            - { name: data, mountPath: /data, readOnly: true }
      volumes:
        - { name: scratch, emptyDir: {} }
        - { name: data, persistentVolumeClaim: { claimName: gpuasm-data } }
---
apiVersion: batch/v1
kind: Job
metadata:
  name: gpuasm
spec:
  backoffLimit: 2
  template:
    metadata:
      labels: { app: gpuasm, role: client }
    spec:
      automountServiceAccountToken: false
      restartPolicy: Never
      securityContext: { fsGroup: 1000 } # lets the image's user write the labels
      initContainers:
        - name: wait-for-workers
          image: registry.example/gpuasm:0.4.0
          command: [python, -c]
          args:
            - |
              import distributed
              with distributed.Client("tcp://gpuasm-scheduler:8786", timeout=600) as client:
                  client.wait_for_workers(2, timeout=600)
          resources:
            limits: { cpu: "1", memory: 1Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
      containers:
        - name: gpuasm
          image: registry.example/gpuasm:0.4.0
          args: [cluster, /data/edges.parquet, --scheduler, "tcp://gpuasm-scheduler:8786", -o, /data/labels.csv]
          resources:
            limits: { cpu: "2", memory: 8Gi }
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          volumeMounts:
            - { name: scratch, mountPath: /tmp }
            - { name: data, mountPath: /data }
      volumes:
        - { name: scratch, emptyDir: {} }
        - { name: data, persistentVolumeClaim: { claimName: gpuasm-data } }
