module github.com/switchyard-k8s/switchyard/sandbox

go 1.26.0

require github.com/switchyard-k8s/switchyard v0.0.0

replace github.com/switchyard-k8s/switchyard => ../
