apiVersion: v2
name: maskstream
description: Video segmentation service whose sessions outlive any pod.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
