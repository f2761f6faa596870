// Command generate writes docs/reference/api.md from the comments in the protos.
// Run it at the top of the checkout.
package main

import (
	"context"
	"io/fs"
	"log"
	"os"
	"path/filepath"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoreflect"
)

func main() {
	files, err := compile("proto")
	if err == nil {
		err = os.WriteFile(filepath.Join("docs", "reference", "api.md"), []byte(render(files)), 0o644)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// compile reads the sources, since the generated descriptors have no comments.
func compile(root string) ([]protoreflect.FileDescriptor, error) {
	names, err := fs.Glob(os.DirFS(root), "lineval/v1/*.proto")
	if err != nil {
		return nil, err
	}
	compiler := protocompile.Compiler{
		Resolver:       protocompile.WithStandardImports(&protocompile.SourceResolver{ImportPaths: []string{root}}),
		SourceInfoMode: protocompile.SourceInfoStandard,
	}
	compiled, err := compiler.Compile(context.Background(), names...)
	files := make([]protoreflect.FileDescriptor, len(compiled))
	for i, file := range compiled {
		files[i] = file
	}
	return files, err
}
