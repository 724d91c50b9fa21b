module weir/registry

go 1.26.8

require (
	github.com/jhump/protoreflect v1.17.0
	github.com/twmb/franz-go/pkg/sr v1.9.0
	google.golang.org/protobuf v1.34.2
)

require (
	github.com/bufbuild/protocompile v0.14.1 // indirect
	github.com/golang/protobuf v1.5.4 // indirect
	golang.org/x/sync v0.8.0 // indirect
)
