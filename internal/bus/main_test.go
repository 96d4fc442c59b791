package bus

import (
	"testing"

	"github.com/millrace-dev/millrace/internal/testenv"
)

func TestMain(m *testing.M) { testenv.Main(m) }
