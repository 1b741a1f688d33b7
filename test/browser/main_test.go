// Package browser tests the dashboard in real Chromium, against a real `stackrun local`, or
// in a scene where Pulumi is not the point.
package browser

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"

	"github.com/stackrun/stackrun/test/harness"
)

func TestMain(m *testing.M) {
	// A scene's handlers log in this process.
	slog.SetLogLoggerLevel(slog.LevelWarn)
	harness.Main(m)
}

// tab is a browser of its own, with its own cookies.
type tab struct {
	t   *testing.T
	ctx context.Context
	url string
	// width is its window's, which no page that it opens may exceed.
	width int64

	mu sync.Mutex
	// complaints are the browser's: errors of scripts, and whatever the CSP refused.
	complaints []string
}

const desktopWidth, phoneWidth = 1280, 375

// startChromium returns the context of a browser's first tab.
func startChromium(t *testing.T, flags ...chromedp.ExecAllocatorOption) context.Context {
	t.Helper()
	options := []chromedp.ExecAllocatorOption{
		chromedp.ExecPath(harness.Tool(t, "chromium")), chromedp.Headless, chromedp.DisableGPU, chromedp.NoFirstRun, chromedp.WindowSize(desktopWidth, 900),
		chromedp.WSURLReadTimeout(harness.Patience),
		// Nothing but the servers of the test can be reached.
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
	}
	for _, name := range strings.Fields("disable-quic disable-background-networking disable-component-update disable-sync disable-dev-shm-usage disable-back-forward-cache no-proxy-server") {
		options = append(options, chromedp.Flag(name, true))
	}
	if os.Geteuid() == 0 {
		options = append(options, chromedp.NoSandbox)
	}
	ctx, stopBrowser := chromedp.NewExecAllocator(context.Background(), append(options, flags...)...)
	t.Cleanup(stopBrowser)
	ctx, stopTab := chromedp.NewContext(ctx)
	t.Cleanup(stopTab)
	require.NoError(t, chromedp.Do(ctx))
	return ctx
}

func newTab(t *testing.T, url string) *tab {
	t.Helper()
	return openTab(startChromium(t), t, url)
}

func openTab(chromium context.Context, t *testing.T, url string, options ...chromedp.ContextOption) *tab {
	t.Helper()
	ctx, stopTab := chromedp.NewContext(chromium, options...)
	b := &tab{t: t, ctx: ctx, url: url, width: desktopWidth}
	t.Cleanup(func() {
		stopTab()
		b.mu.Lock()
		defer b.mu.Unlock()
		require.Empty(t, b.complaints)
	})
	require.NoError(t, chromedp.Do(ctx))
	console := chromedp.Console(ctx)
	go func() {
		for message, err := range console {
			// A page that answers 403 or 404 is logged too, and tests ask for those.
			if err == nil && (message.IsException() || message.Type == chromedp.ConsoleError) && !strings.Contains(message.Text, "with a status of 4") {
				b.mu.Lock()
				b.complaints = append(b.complaints, message.String())
				b.mu.Unlock()
			}
		}
	}()
	return b
}

func run[T any](b *tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	value, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return value
}

func (b *tab) open(path string) {
	b.t.Helper()
	run(b, chromedp.Navigate(b.url+strings.TrimPrefix(path, b.url)))
	b.checkWidth()
}

func (b *tab) resize(width int64) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, 800))
	b.width = width
}

func (b *tab) checkWidth() {
	b.t.Helper()
	require.LessOrEqual(b.t, run(b, chromedp.Evaluate[int64]("document.documentElement.scrollWidth")), b.width, "%s is wider than its window", run(b, chromedp.Location()))
}

var shots = flag.String("shots", "", "a folder for a screenshot of each page")

// shoot saves a picture of the page, if pictures are wanted.
func (b *tab) shoot(name string) {
	b.t.Helper()
	if *shots != "" {
		require.NoError(b.t, os.WriteFile(filepath.Join(*shots, fmt.Sprintf("%s-%d.png", name, b.width)), run(b, chromedp.FullScreenshot(100)), 0o600))
	}
}

// fill gives a field a value.
func (b *tab) fill(selector, value string) {
	b.t.Helper()
	require.Positive(b.t, b.count(selector), "%s in:\n%s", selector, b.text("body"))
	run(b, chromedp.SetValue(chromedp.CSS(selector), value))
}

// follow clicks something that leads to another page, and returns that page's status.
func (b *tab) follow(selector string) int {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, harness.Patience)
	defer cancel()
	require.Positive(b.t, b.count(selector), "%s in:\n%s", selector, b.text("body"))
	response, err := chromedp.RunResponse(ctx, chromedp.Click(chromedp.CSS(selector)))
	require.NoError(b.t, err)
	b.checkWidth()
	return int(response.Status)
}

// menu unfolds one of a stack's, fills in its fields from names and values, and sends it.
func (b *tab) menu(id string, fields ...string) {
	b.t.Helper()
	run(b, chromedp.Click(chromedp.CSS("#"+id+" summary")))
	for i := 0; i < len(fields); i += 2 {
		b.fill("#"+id+" input[name="+fields[i]+"]", fields[i+1])
	}
	require.Equal(b.t, 200, b.follow("#"+id+" button"), b.text("main"))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

// text returns that of everything that a selector matches, folded or not.
func (b *tab) text(selector string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string](`[...document.querySelectorAll(`+quote(selector)+`)].map(e => e.textContent).join("\n")`))
}

func (b *tab) count(selector string) int {
	b.t.Helper()
	return run(b, chromedp.Evaluate[int](`document.querySelectorAll(`+quote(selector)+`).length`))
}

// await waits until the page, without being loaded again, comes to show some text.
func (b *tab) await(selector, text string) {
	b.t.Helper()
	harness.Eventually(b.t, selector+" shows "+text, func() bool { return strings.Contains(b.text(selector), text) })
}

// words returns [tab.text] with one space wherever it has any.
func (b *tab) words(selector string) string {
	b.t.Helper()
	return strings.Join(strings.Fields(b.text(selector)), " ")
}

// cookies returns those that the browser would send to its page.
func (b *tab) cookies() []*network.Cookie {
	b.t.Helper()
	var found network.GetCookiesResult
	run(b, chromedp.Func(func(ctx context.Context, t *chromedp.Target) (err error) {
		found, err = cdp.Call(ctx, t, network.GetCookies, network.GetCookiesParams{})
		return err
	}))
	return found.Cookies
}

// inView reports whether the top of an element is within the window.
func (b *tab) inView(selector string) bool {
	b.t.Helper()
	top := run(b, chromedp.Evaluate[float64](`document.querySelector(`+quote(selector)+`).getBoundingClientRect().top / innerHeight`))
	return top > -0.01 && top < 1
}

func (b *tab) signIn(token string) {
	b.t.Helper()
	b.fill("input[name=token]", token)
	require.Equal(b.t, 200, b.follow(".signin form button"))
}

// printedLink returns the link to the dashboard that an instance has printed.
func printedLink(l *harness.Local) (link string) {
	l.Process.Await("the link is printed", func() bool {
		link = regexp.MustCompile(`http://\S+/signin/link\S+\n`).FindString(l.Process.Output())
		return link != ""
	})
	return strings.TrimSpace(link)
}
