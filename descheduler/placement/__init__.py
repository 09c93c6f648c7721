"""A model of kube-scheduler: where would this pod land?"""
