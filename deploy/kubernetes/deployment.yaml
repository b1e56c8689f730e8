apiVersion: apps/v1
kind: Deployment
metadata:
  name: driftarm
spec:
  strategy: {type: Recreate} # two releases must never share a Redis; see docs/deployment.md
  template:
    # A scrape needs a key, which annotations cannot give. Use the PodMonitor or the job in ../prometheus.
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false # they would set DRIFTARM_PORT to a URL
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app.kubernetes.io/name: driftarm}
      containers:
        - name: driftarm
          image: driftarm
          env:
            - {name: DRIFTARM_CACHE_MEGABYTES, value: "400"}
          envFrom:
            - secretRef: {name: driftarm}
          ports:
            - {name: http, containerPort: 8000}
          resources: # one worker and its cache; see Sizing in docs/performance.md
            requests: {cpu: "1", memory: 768Mi}
            limits: {memory: 1Gi}
          startupProbe: # long enough to compile, in case NUMBA_CPU_NAME is changed
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop: # until the Service has stopped sending requests here
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: scratch, mountPath: /tmp} # for a copy of the compiled policies
      volumes:
        - {name: scratch, emptyDir: {}}
