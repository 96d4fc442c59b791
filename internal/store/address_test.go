package store

import (
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// These tests only parse. None connects.

const secret = "hunter2"

func parse(text string) (*pgxpool.Config, error) {
	return parseConfig(func() (string, error) { return text, nil })
}

// quotable is all that an error, from pgx or from the server, could say of a connection string.
func quotable(text string) string {
	config, err := parse(text)
	if err != nil {
		return err.Error()
	}
	conn := config.ConnConfig
	all := fmt.Sprintln(conn.Host, conn.User, conn.Database, conn.RuntimeParams)
	for _, fallback := range conn.Fallbacks {
		all += fmt.Sprintln(fallback.Host)
	}
	return all
}

func TestAMisreadPasswordIsRefusedWithItsCause(t *testing.T) {
	for text, cause := range map[string]string{
		"postgres://app:p@hunter2@localhost/app":                     "%40",
		"postgres://app:12/hunter2@localhost/app":                    "%2F",
		"postgresql://app:p@a/b?c=hunter2@localhost/app":             "%40",
		"postgres://localhost:5432?password=p@hunter2":               "%40",
		"postgres://app:hunter2%@localhost/app":                      "percent-encoded",
		"postgres://app:a hunter2@localhost/app":                     "percent-encoded",
		"postgres://localhost/app?password=a&hunter2=b":              "password last",
		"postgres://localhost/app&password=hunter2":                  "separator",
		"postgresql+psycopg://app:hunter2@localhost/app?sslmode=any": "postgres://",
		" postgres://app:hunter2@localhost/app?sslmode=disable":      "postgres://",
		"host=localhost password=a hunter2":                          "quote",
		"host=localhost password=a hunter2=b":                        "password last",
		"host=localhost password='a'hunter2=b'":                      "password last",
		"host=localhost user= password=hunter2":                      "separator",
		"host=localhost;Password=hunter2":                            "separator",
	} {
		_, err := parse(text)
		assert.ErrorContains(t, err, cause, text)
		assert.NotContains(t, quotable(text), secret, text)
	}
}

func TestSoundConnectionStringsKeepTheirPasswords(t *testing.T) {
	for text, password := range map[string]string{
		"postgres://me%40corp:a%40%2F%25%20b@localhost/app?search_path=x":  "a@/% b",
		"postgres://app:a?b#c:d=e&f,g@localhost:1,[::1]:2/app":             "a?b#c:d=e&f,g",
		"postgres://localhost/app?user=me@corp&password=a@b":               "a@b",
		"postgres:///app?host=/tmp&password=a/b&application_name=x":        "a/b",
		"postgres://localhost/app?password=a&pool_max_conns=9&my.option=1": "a",
		`host=localhost user=me@corp password=a@/?#%&b=c dbname=app`:       "a@/?#%&b=c",
		`host=localhost password='a b=\'c' search_path=x`:                  "a b='c",
	} {
		config, err := parse(text)
		require.NoError(t, err, text)
		assert.Equal(t, password, config.ConnConfig.Password)
	}
}

// FuzzConnectionString checks that a password, whether or not it was escaped, is never in what an error could quote.
func FuzzConnectionString(f *testing.F) {
	for _, seed := range []string{"", "@", "/", "1/", "?", "1?a=", "#", "%", " ", " a=", "&a=", "=", "'", `\`, ",", "@[", "@a/b?c="} {
		f.Add(seed, "")
		f.Add("", seed)
		f.Add(seed, "=")
	}
	// Nothing tells "a user=b" in a password from a password and a user.
	likeASetting := regexp.MustCompile(`[a-z_]{3}\s*=|%[[:xdigit:]]{2}`)
	f.Fuzz(func(t *testing.T, before, after string) {
		password := before + secret + after
		if encoded := (url.URL{Scheme: "postgres", User: url.UserPassword("u", password), Host: "localhost"}); !strings.Contains(password, "\x00") {
			config, err := parse(encoded.String())
			require.NoError(t, err)
			require.Equal(t, password, config.ConnConfig.Password)
		}
		forms := []string{"postgres://u:%s@localhost/app", "postgres://u:%s@localhost?sslmode=disable"}
		if !likeASetting.MatchString(password) {
			forms = append(forms, "postgres://localhost/app?password=%s", "postgres://localhost?password=%s", "host=localhost password=%s user=u")
		}
		for _, form := range forms {
			text := fmt.Sprintf(form, password)
			require.NotContains(t, quotable(text), secret, text)
		}
	})
}
