package avisim

import (
	"encoding/json"
	"fmt"
	"slices"
)

// These methods are an administrator's hands. They obey the API's rules, apart
// from the schema, but may change any kind and leave no requests or violations.
// Where tenants share a name, it means the oldest object.

// AddTenant creates a tenant unless it exists. It panics if name is not valid.
func (c *Controller) AddTenant(name string) {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.store.find(adminTenant, kindTenant, name) != nil {
		return
	}
	if _, err := c.store.create(adminTenant, kindTenant, document{"name": name}); err != nil {
		panic(err)
	}
}

// Names returns the sorted names of every tenant's objects of one kind.
func (c *Controller) Names(kind string) []string {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	var names []string
	for _, o := range c.store.byUUID[kind] {
		names = append(names, o.name)
	}
	slices.Sort(names)
	return names
}

// Inventory returns a sorted tenant/kind/name for each object that was not there
// at the start. Tenants themselves are left out.
func (c *Controller) Inventory() []string {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	var inventory []string
	for kind, objects := range c.store.byUUID {
		for _, o := range objects {
			if !o.seeded && kind != kindTenant {
				inventory = append(inventory, o.tenant+"/"+kind+"/"+o.name)
			}
		}
	}
	slices.Sort(inventory)
	return inventory
}

// Get returns an object as a GET with include_name would.
func (c *Controller) Get(kind, name string) (json.RawMessage, bool) {
	var body json.RawMessage
	err := c.withObject(kind, name, func(o *object) error {
		body = o.render(true).encode()
		return nil
	})
	return body, err == nil
}

// Create stores a new object in a tenant.
func (c *Controller) Create(tenant, kind, body string) error {
	doc, err := parseDocument([]byte(body))
	if err != nil {
		return fmt.Errorf("malformed body: %w", err)
	}
	if _, ok := kinds[kind]; !ok {
		return fmt.Errorf("unknown kind %q", kind)
	}
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if c.store.find(adminTenant, kindTenant, tenant) == nil {
		return fmt.Errorf("unknown tenant %q", tenant)
	}
	_, err = c.store.create(tenant, kind, doc)
	return err
}

// Patch changes an object with a JSON merge patch (RFC 7386).
func (c *Controller) Patch(kind, name, mergePatch string) error {
	patch, err := parseDocument([]byte(mergePatch))
	if err != nil {
		return fmt.Errorf("malformed patch: %w", err)
	}
	return c.withObject(kind, name, func(o *object) error {
		doc := o.render(false)
		doc.merge(patch)
		return c.store.update(o, doc)
	})
}

// Delete removes an object that nothing refers to.
func (c *Controller) Delete(kind, name string) error {
	return c.withObject(kind, name, c.store.remove)
}

func (c *Controller) withObject(kind, name string, use func(*object) error) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	found := c.store.named(kind, name).oldestFirst()
	if len(found) == 0 {
		return fmt.Errorf("no %s is named %q", kind, name)
	}
	return use(found[0])
}
