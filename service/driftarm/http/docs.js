// Starts Swagger UI, so that its examples work when they are sent in order.

// A decision's id is refused for a time after its window has closed, so each visit has ids of its own.
const EXAMPLE_ID = /"((?:imp|page|event)-\d+)"/g;
const visit = Math.random().toString(36).slice(2, 6);

// The service names checkpoints, so the example of a rollback can only stand for one.
const CHECKPOINT = '"the one just taken on this page"';
let checkpoint = CHECKPOINT;

SwaggerUIBundle({
  url: new URL("openapi.json", location).href,
  dom_id: "#swagger-ui",
  deepLinking: true,
  tryItOutEnabled: true,
  defaultModelsExpandDepth: 0, // an open list of schemas is drawn again at every click
  validatorUrl: null,
  requestInterceptor(request) {
    // With this header, a 401 does not make the browser ask for a password.
    request.headers["X-Requested-With"] = "XMLHttpRequest";
    if (typeof request.body === "string") request.body = request.body.replace(CHECKPOINT, checkpoint);
    return request;
  },
  responseInterceptor(response) {
    if (response.url.endsWith("/openapi.json")) response.text = response.text.replace(EXAMPLE_ID, `"$1-${visit}"`);
    if (response.url.endsWith("/checkpoints") && response.status === 201) checkpoint = JSON.stringify(response.body.id);
    return response;
  },
});
