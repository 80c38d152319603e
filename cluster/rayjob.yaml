# One training run on Kubernetes, with KubeRay 1.6 or later. Put your image of cluster/Dockerfile below, then:
#     kubectl apply --filename cluster/rayjob.yaml
# The run's folder is on a volume that outlives the cluster, and a retry resumes from it.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: distboost-runs
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 10Gi
---
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: distboost
spec:
  entrypoint: bash /scripts/train.sh /runs/mnist mnist --rounds 5000
  backoffLimit: 2
  shutdownAfterJobFinishes: true
  rayClusterSpec:
    rayVersion: "2.61.0"
    authOptions:
      mode: token
    headGroupSpec:
      rayStartParams:
        disable-usage-stats: "true"
      template:
        spec:
          securityContext:
            fsGroup: 1000
          containers:
            - name: head
              image: &image YOUR_REGISTRY/distboost:0.2.0
              resources: &resources
                requests: {cpu: "4", memory: 8Gi}
                limits: {cpu: "4", memory: 8Gi}
              volumeMounts:
                - {name: runs, mountPath: /runs}
                - {name: scripts, mountPath: /scripts}
          volumes:
            - name: runs
              persistentVolumeClaim: {claimName: distboost-runs}
            - name: scripts
              configMap: {name: distboost-scripts}
    workerGroupSpecs:
      - groupName: workers
        replicas: 3
        minReplicas: 3
        maxReplicas: 3
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: worker
                image: *image
                resources: *resources
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: distboost-scripts
data:
  train.sh: |
    if [ -e "$1/checkpoint.npz" ]; then folder=--resume; else folder=--out; fi
    exec distboost train --address auto "$folder" "$@"
