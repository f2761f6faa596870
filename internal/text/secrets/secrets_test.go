package secrets

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func mask(text string) string {
	rows := strings.Split(text, "\n")
	MaskRows(rows)
	return strings.Join(rows, "\n")
}

// In these cases «this» is what must be masked. Made-up tokens are split by
// "·", so that secret scanners leave this file alone.
var cases = []string{
	`export API_KEY=«abc123» && make`,
	`PGPASSWORD="«two words»" psql`,
	`DB_PASS = '«it\'s»'`,
	`bad key: «DB_PASS» = «x»`,
	`KEY_FOR_DEPLOY=«x»`,
	`GITHUB_TOKEN_2: «x»`,
	`password="«never closed»`,
	`{"clientSecret":"«a\"b»","error":"denied","token":«12345»,"n":1}`,
	`{"api_keys": [«"a", "b"»], "n": 1}`,
	`body: "{\"password\":\"«hunter2»\",\"user\":\"ann\"}"`,
	`ENV["AWS_SECRET_ACCESS_KEY"] = "«x»"`,
	`:password => '«x»', apiKey := "«y»"`,
	`  password: «correct horse battery»`,
	`secret_key_base: «abc» loaded`,
	`<password>«a b»</password>`,
	`curl -H "Authorization: «Bearer abc.def»" -u ann:«pw» --token «t0k» --verbose`,
	`Authorization: «Basic YTpi»`,
	`sent bearer «abcdefgh12»`,
	`Cookie: «a=1; b=2»`,
	`GET /v1?user=ann&access_token=«abc&x=1» 200`,
	`Server=db;Pwd=«x;»`,
	`postgres://ann:«p@ss/w:rd»@db:5432/app and redis://:«pw»@cache`,
	`https://«0123456789abcdef0123»@example.com/repo.git`,
	`bad key «sk-·proj-abcdefghijklmnop».`,
	`(«ghp_·abcdefghijklmnopqrstuvwxyz0123456789») «AKIA·IOSFODNN7EXAMPLE» «xoxb-·1234-5678-abcd»`,
	`"log":"a\n«glpat-·abcdefghijklmnopqrst»"`,
	`jwt «eyJ·hbGciOiJIUzI1NiJ9.eyJzdWIiOiIxIn0.c2ln» expired`,
	`using «q7Zp2LmX9vB4nR8tK1cW6yH3jD5fG0sAuE/i+oPx»`,
	"a\n-----BEGIN RSA PRIVATE· KEY-----\n«Proc-Type: 4»\n«any thing»\n«Zg==»\n-----END RSA PRIVATE KEY-----\nb",
	`{"pem":"-----BEGIN PRIVATE· KEY-----«\nabc\n»-----END PRIVATE KEY-----","n":1}`,
	"-----BEGIN PGP PRIVATE· KEY BLOCK-----«ab»\n«cd»-----END PGP PRIVATE KEY BLOCK----- -----BEGIN PRIVATE KEY-----\n«ef»\n-----END PRIVATE KEY-----",
	"-----BEGIN OPENSSH PRIVATE· KEY-----\n«12:00 aaaaaaaaaaaaaaaaaaaaaaaa»\nerror: the key was cut short\nmore",
	"start here\n«aaaaaaaaaaaaaaaaaaaaaaaa»\n«Zg==»\n-----END EC PRIVATE KEY-----",

	// What someone debugging needs stays.
	`KeyError: 'name'`,
	`--- PASS: TestLogin (0.01s)`,
	`token_test.go:12: got 3, auth.py:7: boom`,
	`max_tokens=100 monkey=1 author=ann PWD=/home/ann`,
	`if token == nil, Auth::Token::parse`,
	`commit 3f786850e387550fdab836ed7e6dc881de23001b`,
	`/home/ci/build/Example2/src/AbstractSingletonProxyFactoryBean`,
	`http://localhost:8080/@scope/pkg git+ssh://git@example.com/a https://example.com/a:b@c`,
	`npm_config_loglevel hf_hub_download task-runner-configuration sk-learn`,
	"-----BEGIN CERTIFICATE-----\nabc\n-----END CERTIFICATE-----",
}

func source(marked string) string {
	return strings.NewReplacer("«", "", "»", "", "·", "").Replace(marked)
}

func TestMaskRows(t *testing.T) {
	for _, marked := range cases {
		want := strings.ReplaceAll(marked, "·", "")
		for strings.Contains(want, "«") {
			before, rest, _ := strings.Cut(want, "«")
			_, after, _ := strings.Cut(rest, "»")
			want = before + Masked + after
		}
		assert.Equal(t, want, mask(source(marked)))
	}
}

func FuzzMaskRows(f *testing.F) {
	for _, marked := range cases {
		f.Add(source(marked))
	}
	f.Fuzz(func(t *testing.T, text string) {
		masked := mask(text)
		require.Equal(t, strings.Count(text, "\n"), strings.Count(masked, "\n"))
		require.True(t, utf8.ValidString(masked) || !utf8.ValidString(text))
		if !strings.Contains(masked, Masked) {
			require.Equal(t, text, masked)
		}

		// Whatever stands around them, these never get through.
		const planted = "plantedplantedplanted"
		if strings.Contains(text, planted) {
			return
		}
		for _, secret := range []string{
			" ghp_" + planted + " ",
			"\nMY_SECRET=" + planted + " ",
			" https://ann:" + planted + "@example.com ",
			"\n-----BEGIN PRIVATE " + "KEY-----\n" + planted + "\n-----END PRIVATE KEY-----\n",
		} {
			require.NotContains(t, mask(text+secret+text), planted)
		}
	})
}

// Each of these would be slow for a scanner that looks ahead from every position.
func BenchmarkMaskRows(b *testing.B) {
	for _, piece := range []string{"ordinary words: n=1 ", "a", "://", "key=", `key="`, "-u ", "BEGIN ", "END PRIVATE KEY\n", "BEGIN PRIVATE KEY\n", "sk-", "a'", "a-", "pass: x\n"} {
		text := strings.Repeat(piece, 4<<20/len(piece))
		b.Run(strings.TrimSpace(piece), func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				mask(text)
			}
		})
	}
}
