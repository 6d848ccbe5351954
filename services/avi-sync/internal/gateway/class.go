package gateway

import (
	"slices"

	v1 "sigs.k8s.io/gateway-api/apis/v1"
	"sigs.k8s.io/gateway-api/pkg/features"
)

// supported has only what passes the conformance suite, which reads this list from the class.
var supported = []features.FeatureName{
	features.SupportGateway, features.SupportReferenceGrant, features.SupportListenerSet,
	features.SupportGatewayPort8080, features.SupportGatewayStaticAddresses, features.SupportGatewayAddressEmpty, features.SupportGatewayHTTPListenerIsolation,

	features.SupportHTTPRoute, features.SupportHTTPRouteNamedRouteRule, features.SupportHTTPRouteParentRefPort, features.SupportHTTPRouteDestinationPortMatching,
	features.SupportHTTPRouteMethodMatching, features.SupportHTTPRouteQueryParamMatching,
	features.SupportHTTPRoutePortRedirect, features.SupportHTTPRouteSchemeRedirect, features.SupportHTTPRoutePathRedirect, features.SupportHTTPRoute307RedirectStatusCode,
	features.SupportHTTPRouteHostRewrite, features.SupportHTTPRoutePathRewrite,
	features.SupportHTTPRouteBackendProtocolH2C, features.SupportHTTPRouteBackendProtocolWebSocket,
	features.SupportHTTPRouteRequestTimeout, features.SupportHTTPRouteBackendTimeout,

	features.SupportGRPCRoute, features.SupportGRPCRouteNamedRouteRule, features.SupportTLSRoute, features.SupportTCPRoute, features.SupportUDPRoute,
}

// SetClassStatus edits one of our classes.
func SetClassStatus(class *v1.GatewayClass) {
	conditions{&class.Status.Conditions, class.Generation}.trueUnless(accepted, CheckClass(class))
	class.Status.SupportedFeatures = nil
	for _, name := range slices.Sorted(slices.Values(supported)) {
		class.Status.SupportedFeatures = append(class.Status.SupportedFeatures, v1.SupportedFeature{Name: v1.FeatureName(name)})
	}
}

// CheckClass returns why one of our classes is not accepted, or nil.
func CheckClass(class *v1.GatewayClass) *Fault {
	if class.Spec.ParametersRef != nil {
		return Faultf(v1.GatewayClassReasonInvalidParameters, "GatewayClass %s has a parametersRef, and avi-sync takes none", class.Name)
	}
	return nil
}
