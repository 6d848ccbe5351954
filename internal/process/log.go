package process

import (
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/go-logr/zapr"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
	"golang.org/x/term"
	"k8s.io/klog/v2"
)

// newLogger builds the process's logger and routes klog, which client-go uses, into it.
func newLogger(levelName, format string, out io.Writer) (*zap.Logger, error) {
	level, err := zapcore.ParseLevel(strings.ToLower(levelName))
	if err != nil || level > zapcore.ErrorLevel {
		return nil, fmt.Errorf("--log-level is %q: use debug, info, warn or error", levelName)
	}
	if format = strings.ToLower(format); format == "auto" {
		format = "json"
		if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
			format = "console"
		}
	}
	config := zap.NewProductionEncoderConfig()
	config.EncodeTime = zapcore.ISO8601TimeEncoder
	config.EncodeDuration = zapcore.StringDurationEncoder
	var encoder zapcore.Encoder
	switch format {
	case "json":
		encoder = zapcore.NewJSONEncoder(config)
	case "console":
		encoder = zapcore.NewConsoleEncoder(config)
	default:
		return nil, fmt.Errorf("--log-format is %q: use json, console or auto", format)
	}
	log := zap.New(zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(out)), level))
	// Debug is klog's verbosity 1, far below the 8 at which it prints response bodies.
	klog.SetLogger(zapr.NewLogger(log.Named("client-go")))
	return log, nil
}
