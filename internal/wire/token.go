package wire

import (
	"encoding/base64"
	"strconv"
)

// IdempotencyKey is the same for every attempt of a task, and for no other task.
func (t *Task) IdempotencyKey() string {
	return strconv.FormatUint(t.Uid, 36) + "-" + strconv.FormatUint(t.Key, 36)
}

// Token names this attempt, as leased by holder.
func (t *Task) Token(holder uint64) *Token {
	return &Token{RunId: t.RunId, Uid: t.Uid, Task: t.Id, Attempt: t.Attempt, Holder: holder, OpenedAt: t.OpenedAt}
}

// Address makes a result, lease or release one about this task, and returns it.
func (t *Task) Address(cmd *Command) *Command { return t.Token(0).Address(cmd) }

// Address makes a result, lease or release one about the token's task, and returns it.
func (t *Token) Address(cmd *Command) *Command {
	cmd.RunId, cmd.Uid, cmd.TaskOpenedAt = t.RunId, t.Uid, t.OpenedAt
	return cmd
}

// Text is the token as users carry it.
func (t *Token) Text() string { return base64.RawURLEncoding.EncodeToString(Marshal(t)) }

// ParseToken reverses Token.Text.
func ParseToken(text string) (*Token, error) {
	var t Token
	raw, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil || t.UnmarshalVT(raw) != nil || t.Uid == 0 || t.Attempt == 0 || CheckKey("run id", t.RunId) != nil {
		return nil, Refuse(Refusal_INVALID, "not a task token: send it exactly as it was fetched")
	}
	return &t, nil
}
