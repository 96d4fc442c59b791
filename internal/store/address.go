package store

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5/pgxpool"
)

// An unescaped character can end a password early. Its rest then passes for a host, a database or a
// setting, which errors quote. So these are refused before anything connects, and without their text.
var (
	errStrayAt  = malformed("an @ may only end the login: write any other as %40, and a / in a password as %2F")
	errRunOn    = malformed("a password is part of another setting: the separator or the value before it is missing")
	errCutShort = malformed("what follows the password could be a part of it: escape or quote it, or put the password last")
	errNoScheme = malformed("it must begin with postgres:// or postgresql://, or be KEYWORD=VALUE pairs")
)

const (
	expectedURL      = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
	expectedKeywords = "expected postgres://USER:PASSWORD@HOST:PORT/DATABASE, or KEYWORD=VALUE pairs that quote values with spaces"
)

var (
	passwordSetting = regexp.MustCompile(`(?i)password\s*=`)
	loginSettings   = regexp.MustCompile(`[?&](user|password)=[^&]*`)
	settingName     = regexp.MustCompile(`^[\w.]+$`)
	// These find the name of the setting after a password whose end is in doubt.
	afterQueryPassword   = regexp.MustCompile(`password=[^&]*& *([^= ]*)`)
	afterKeywordPassword = regexp.MustCompile(`(?s)password[\s\v]*=[\s\v]*(?:'(?:\\.|[^'\\])*'|(?:\\.|[^'\\\s\v])(?:\\.|[^\\\s\v])*[\s\v]+)([^=\s\v]+)`)
)

func malformed(cause string) error { return errors.New("the PostgreSQL URL is malformed: " + cause) }

// parseAddress reads a URL, or libpq's keywords and values. No error holds any of the text.
func parseAddress(text string) (*pgxpool.Config, error) {
	expected, afterPassword := expectedKeywords, afterKeywordPassword
	if scheme, rest, _ := strings.Cut(text, "://"); scheme == "postgres" || scheme == "postgresql" {
		expected, afterPassword = expectedURL, afterQueryPassword
		if hasStrayAt(rest) {
			return nil, errStrayAt
		}
	}
	config, err := pgxpool.ParseConfig(text)
	if err != nil {
		// pgx's own error quotes the text, and cannot always find the password in it.
		return nil, fmt.Errorf("the PostgreSQL URL is malformed, or names a file that cannot be read: %s", expected)
	}
	return config, checkSettings(config, afterPassword.FindAllStringSubmatch(text, -1))
}

// hasStrayAt looks at a URL after its scheme. As in libpq, the login ends at the first @, unless a / comes before.
func hasStrayAt(url string) bool {
	if address, query, _ := strings.Cut(url, "?"); strings.Contains(address, "/") {
		url = address + loginSettings.ReplaceAllString("?"+query, "")
	}
	login, rest, found := strings.Cut(url, "@")
	_, query, _ := strings.Cut(login, "?")
	return found && (strings.Contains(login, "/") || strings.Contains(rest, "@") || passwordSetting.MatchString(query))
}

// checkSettings looks for a password in all that an error could quote.
func checkSettings(config *pgxpool.Config, afterPasswords [][]string) error {
	conn := config.ConnConfig
	for _, match := range afterPasswords {
		// pgx leaves to the server what it does not know itself.
		if _, unknown := conn.RuntimeParams[match[1]]; unknown && match[1] != "application_name" && match[1] != "options" {
			return errCutShort
		}
	}
	values := []string{conn.Host, conn.User, conn.Database}
	for _, fallback := range conn.Fallbacks {
		values = append(values, fallback.Host)
	}
	for name, value := range conn.RuntimeParams {
		if !settingName.MatchString(name) {
			return errNoScheme
		}
		values = append(values, value)
	}
	if passwordSetting.MatchString(strings.Join(values, ",")) {
		return errRunOn
	}
	return nil
}
