package main

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"

	"github.com/jhump/protoreflect/desc"
	"github.com/jhump/protoreflect/desc/protoparse"
	"github.com/jhump/protoreflect/desc/protoprint"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

const ownFile = "default"

// withProtobuf adds what srfake lacks of Confluent's registry. That one compiles a Protobuf schema, takes it as text
// or as a descriptor in base64, and gives it as text unless `format=serialized` is asked for.
type withProtobuf struct{ registry *srfake.Registry }

func (p withProtobuf) ServeHTTP(writer http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err == nil {
		body, err = p.rewrite(body, asText)
	}
	if err != nil {
		refuse(writer, err)
		return
	}
	request.Body = io.NopCloser(bytes.NewReader(body))

	recorder := httptest.NewRecorder()
	p.registry.Handler().ServeHTTP(recorder, request)
	answer := recorder.Body.Bytes()
	if request.URL.Query().Get("format") == "serialized" {
		if answer, err = p.rewrite(answer, asDescriptor); err != nil {
			refuse(writer, err)
			return
		}
	}
	writer.Header().Set("Content-Type", recorder.Header().Get("Content-Type"))
	writer.WriteHeader(recorder.Code)
	writer.Write(answer)
}

func refuse(writer http.ResponseWriter, cause error) {
	writer.Header().Set("Content-Type", "application/vnd.schemaregistry.v1+json")
	writer.WriteHeader(http.StatusUnprocessableEntity)
	json.NewEncoder(writer).Encode(map[string]any{"error_code": 42201, "message": "Invalid schema: " + cause.Error()})
}

// rewrite puts the Protobuf schema in a body into another form. Any other body stays as it is.
func (p withProtobuf) rewrite(body []byte, form func(*desc.FileDescriptor) (string, error)) ([]byte, error) {
	var schema sr.Schema
	var fields map[string]any
	if json.Unmarshal(body, &schema) != nil || json.Unmarshal(body, &fields) != nil || schema.Type != sr.TypeProtobuf {
		return body, nil
	}
	file, err := p.compile(schema)
	if err != nil {
		return nil, err
	}
	if fields["schema"], err = form(file); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func (p withProtobuf) compile(schema sr.Schema) (*desc.FileDescriptor, error) {
	texts := map[string]string{}
	if err := p.addReferences(schema, texts); err != nil {
		return nil, err
	}
	parser := protoparse.Parser{Accessor: protoparse.FileContentsFromMap(texts)}

	var descriptor descriptorpb.FileDescriptorProto
	if raw, err := base64.StdEncoding.DecodeString(schema.Schema); err == nil && proto.Unmarshal(raw, &descriptor) == nil {
		imports, err := parser.ParseFiles(descriptor.Dependency...)
		if err != nil {
			return nil, err
		}
		return desc.CreateFileDescriptor(&descriptor, imports...)
	}

	texts[ownFile] = schema.Schema
	files, err := parser.ParseFiles(ownFile)
	if err != nil {
		return nil, err
	}
	return files[0], nil
}

func (p withProtobuf) addReferences(schema sr.Schema, texts map[string]string) error {
	for _, reference := range schema.References {
		referent, found := p.registry.GetSchema(reference.Subject, reference.Version)
		if !found {
			return fmt.Errorf("there is no version %d of %s", reference.Version, reference.Subject)
		}
		texts[reference.Name] = referent.Schema.Schema
		if err := p.addReferences(referent.Schema, texts); err != nil {
			return err
		}
	}
	return nil
}

func asText(file *desc.FileDescriptor) (string, error) {
	return new(protoprint.Printer).PrintProtoToString(file)
}

func asDescriptor(file *desc.FileDescriptor) (string, error) {
	raw, err := proto.Marshal(file.AsFileDescriptorProto())
	return base64.StdEncoding.EncodeToString(raw), err
}
