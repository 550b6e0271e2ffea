package gemini

// DetectDefaultCredentials lets tests stub the lookup of default credentials.
var DetectDefaultCredentials = &detectDefaultCredentials
