apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

resources:
  - statefulset.yaml
  - services.yaml

# The generated name changes with the content, so a change of settings restarts the pods.
configMapGenerator:
  - name: tallyfold
    files: [tallyfold.toml]

# Where you pushed the image built from deploy/Dockerfile.
images:
  - name: tallyfold
    newName: registry.example.com/tallyfold
    newTag: 0.2.0
