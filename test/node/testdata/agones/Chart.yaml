apiVersion: v2
name: agones
description: Stands in for an installation of Agones. It has the objects that a move meets, and its Pods do nothing.
version: 1.60.0
