// Package localmodel holds the checks that need a real model. They are skipped
// unless LINEVAL_LOCAL_MODEL_URL names one, as `make local-model-check` does.
//
// A small model is often wrong, so the checks assert what lineval promises
// whatever a model says, and log what it said.
package localmodel
