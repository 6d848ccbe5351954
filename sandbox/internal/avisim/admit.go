package avisim

import (
	"cmp"
	"net/http"
	"strings"
)

// admit makes the checks that come before any endpoint.
func (c *Controller) admit(in *call) error {
	if err := c.limiter.wait(in.raw.Context()); err != nil {
		return err
	}
	switch {
	case in.Kind == kindLogin:
		return c.admitLogin(in)
	case in.Kind == kindCluster && in.uuid == "status":
		return nil // Clients poll it to learn when they can log in.
	}
	if err := c.authenticate(in); err != nil {
		return err
	}
	return cmp.Or(c.checkVersion(in), in.malformed, c.checkTenant(in))
}

func (c *Controller) admitLogin(in *call) error {
	if in.Method != http.MethodPost {
		return in.wrongMethod()
	}
	if in.malformed != nil {
		return in.malformed
	}
	return c.accounts.verify(in.body.text("username"), in.body.text("password"), in.body.text("token"))
}

func (c *Controller) authenticate(in *call) error {
	if user, password, ok := in.raw.BasicAuth(); ok {
		return c.accounts.verify(user, password, "")
	}
	var ok bool
	if in.login, ok = c.accounts.find(cmp.Or(in.cookie("avi-sessionid"), in.cookie("sessionid"))); !ok {
		return refuse(http.StatusUnauthorized, "Authentication credentials were not provided.")
	}
	in.setLoginCookies()
	if isWriteMethod(in.Method) {
		return checkCSRF(in)
	}
	return nil
}

func checkCSRF(in *call) error {
	failure := &refusal{status: http.StatusUnauthorized, plain: true}
	switch token := in.login.csrfToken; {
	case strings.TrimSuffix(in.raw.Referer(), "/") != "https://"+in.raw.Host:
		failure.message, failure.violation = "CSRF Failed: Referer is not the controller's base URL.", true
	case in.raw.Header.Get("X-CSRFToken") != token || in.cookie("csrftoken") != token:
		failure.message = "CSRF Failed: CSRF token missing or incorrect."
	default:
		return nil
	}
	return failure
}

func (c *Controller) checkVersion(in *call) error {
	if in.Kind == kindInitialData || in.Kind == kindLogout {
		return nil
	}
	var err error
	if in.version, err = parseVersion(in.raw.Header.Get("X-Avi-Version")); err != nil {
		return invalid("X-Avi-Version: %v", err)
	}
	if in.version.after(c.version) {
		// No violation: a user may have pinned it.
		return refuse(http.StatusBadRequest, "Unsupported X-Avi-Version %s: the controller runs %s", in.version, c.version)
	}
	return nil
}

func (c *Controller) checkTenant(in *call) error {
	switch {
	case in.Tenant == allTenants && in.IsWrite():
		return invalid("a write needs a single tenant in X-Avi-Tenant")
	case in.Tenant != allTenants && !c.store.hasTenant(in.Tenant):
		return refuse(http.StatusForbidden, "Tenant %s does not exist", in.Tenant)
	}
	return nil
}
