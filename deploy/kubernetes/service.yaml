apiVersion: v1
kind: Service
metadata:
  name: driftarm
spec:
  ports:
    - {name: http, port: 80, targetPort: http}
