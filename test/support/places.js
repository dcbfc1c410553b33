/** Texts that hold a credential at `§`, and texts that only seem to hold one. */

export const PLACES = [
  // Settings
  ...["DB_PASSWORD=§", "export SMTP_PASS='§'", "spring.datasource.password=§\nport=1", "[db]\npassword = §\nport = 1"],
  ...[
    "ENV DB_PASSWORD §\nUSER app",
    'ENV DB_PASSWORD="§"',
    "define('DB_PASSWORD', '§');",
    "docker run -e DB_PASSWORD=§ db",
  ],
  ...["//registry.example/:_password=§\n", "Password=§;User Id=sa", "Server=db;PWD=§;UID=sa", "password=§&user=ann"],
  ...["jdbc:sqlserver://db;user=sa;password=§;encrypt=true", "java -Ddb.password=§ App", "tool --db-password '§' run"],
  ...[
    "machine api.example login ann password §",
    "machine build\n  login ann\n  password §\n",
    "db.example:5432:app:ann:§\n",
  ],
  ...["*:*:*:postgres:§", "postgres://ann:§@db/app"],
  ...["#DB_PASSWORD=§", "app/.env:DB_PASSWORD=§", "kubectl create secret generic db --from-literal=password=§ -n a"],
  ...["helm install --set db.password=§,db.port=1 shop", "**Password:** §", "CREATE USER ann IDENTIFIED BY §;"],
  ...["ADMIN_PW=§", '#define WIFI_PASSWORD "§"'],
  // XML
  '<Password value="§"/>',
  ...["<server><password>§</password></server>", "<password>\n  §\n</password>", "<password><![CDATA[§]]></password>"],
  ...[
    '<wsse:Password Type="text">§</wsse:Password>',
    '<user name="ann" password="§"/>',
    '<entry key="db.password">§</entry>',
  ],
  ...['<add key="ClearTextPassword" value="§" />', '<property name="password"\n  value="§"/>'],
  ...["<name>db.password</name>\n<value>§</value>", "<key>Password</key>\n\t<string>§</string>"],
  // YAML
  ...[
    "db:\n  password: §\n  port: 1",
    "db: {user: ann, password: §}",
    "db: { password: §, user: ann }",
    "- password: §",
  ],
  ...["db:\n  password: |\n    §\n  port: 1", "password: >-\n  §\n", "env:\n- name: DB_PASSWORD\n  value: §\n"],
  ...['- {name: DB_PASSWORD, value: "§"}', "environment:\n  - POSTGRES_PASSWORD=§\n"],
  ...["SECRET: &shared §\n", "password: !!str §\n"],
  // TOML, HCL and programs
  ...[
    "db = { user = 'ann', password = '§' }",
    'password = """§"""',
    "password = '''\n§\n'''",
    '  admin_password = "§"',
  ],
  ...['variable "db_password" {\n  type = string\n  default = "§"\n}', "const password = `§`;", 'password := "§"'],
  ...['const API_KEY: &str = "§";', 'connect(password=b"§")'],
  // SQL
  ...[
    "CREATE ROLE ann WITH LOGIN PASSWORD '§';",
    "alter user ann password '§';",
    "CREATE USER 'ann'@'%' IDENTIFIED BY '§';",
  ],
  ...["ALTER USER ann IDENTIFIED WITH caching_sha2_password BY '§';", "select 1 from users where password = '§'"],
];

/** Places that are too weak a clue for a value that a person wrote. */
export const PLACES_IF_GENERATED = [
  ...["STRIPE_SECRET_LIVE=§", "JWT_SECRET_OLD=§", "API_KEY_2=§", "API_KEY3=§", "TOKEN_GITHUB_EU: §"],
  ...["process.env.JWT_SECRET || '§'", 'env["API_KEY"] ?? "§"', 'getenv("DB_PASSWORD") or "§"'],
  ...['os.environ.get("EMAIL_HOST_PASSWORD", "§")', "env('DB_PASSWORD','§')", '["app", "--password", "§"]'],
  ...["  storePassword '§'", "requirepass §\nport 6379", "  password '§'"],
  ...[
    'X_SECRET = (\n  "§"\n)',
    '"db_password": {"value": "§"}',
    '"db_password": {\n  "type": "string",\n  "value": "§"\n}',
  ],
  ...['"Jwt": {"Key": "§"}', '"JwtSettings": {\n  "Issuer": "shop",\n  "Key": "§"\n}', "jwt:\n  key: §"],
  ...["secrets:\n  stripe: §\n  mode: live\n  maps: '§'\nport: 1", "redis-server --requirepass §"],
];

export const LOOKALIKES = [
  // Names of secrets
  ...[
    "existingSecret: pg-credentials",
    "tlsSecret: wildcard-tls",
    'existingSecret: "grafana"',
    "secretName: db-main-2",
  ],
  ...[
    "  secret: my-tls-cert",
    "adminSecret: pg-main",
    "secretKey: admin-password",
    "existingSecretPasswordKey: pg-pass1",
  ],
  ...["authSecret: redis-auth", 'secret: "grafana-tls"'],
  // Labels
  ...['"password": "Kupuhipa"', '"accessToken": "Zugriffstoken"'],
  ...[
    '"password": "Passwort"',
    '"password": "Mot de passe"',
    '"password": "Contraseña"',
    '"password": "Пароль"',
    "password=Hasło",
  ],
  ...[
    '"password": "パスワード"',
    '"password": "Contrase\\u00f1a"',
    "password: wachtwoord",
    '"newPassword": "Uusi salasana"',
  ],
  ...[
    '"apiKey": "API-Schlüssel"',
    '"secret": "Geheimnis"',
    '"password": "Mindestens 8 Zeichen"',
    '"password": "密码至少8位"',
  ],
  ...['<string name="password">Kata sandi</string>', '<label for="password">Password</label>', 'password: "Password:"'],
  // Selectors and constants
  ...['{ password: "#password-input" }', "password: 'input[name=password]'", 'password: ".login-form .field"'],
  ...[
    "password = \"//input[@id='pw']\"",
    'RESET_PASSWORD = "auth/RESET_PASSWORD"',
    'SET_API_KEY = "[Auth] Set API Key"',
  ],
  ...[
    'password: "auth.errors.password"',
    'changePassword: "/account/change-password"',
    'CLIENT_SECRET = "client_secret"',
  ],
  // Placeholders and references
  ...["NEXTAUTH_SECRET=generate-with-openssl-rand", "JWT_SECRET=change-this-in-production", "API_KEY=your_key_123"],
  ...["DB_PASSWORD=__PASSWORD__", "password: {{ .Values.password }}", "<password>${env.PASSWORD}</password>"],
  ...[
    "password = var.db_password",
    "DB_PASSWORD=$db_password",
    "PASSWORD=/run/secrets/db",
    "PRIVATE_KEY=certs/server.pem",
  ],
  ...["AUTH_SECRET=$(openssl rand -hex 32)", "API_KEY=get-from-dashboard", "SECRET=some-long-random-string"],
  ...["kind: Secret\nstringData:\n  password: CHANGE_ME\n", "token: '00000000-0000-0000-0000-000000000000'"],
  ...[
    "PASSWORD=${DB_PW:?Not!set}",
    'PASSWORD="${PW:-$(pwgen)}"',
    "password: <%=ENV['Pw']%>",
    "password: '%env(DB_Pw)%'",
  ],
  // Patterns and ciphertext
  ...["password: '^(?=.*[a-z])(?=.*[A-Z]).{8,}$'", 'password = "^[A-Za-z0-9@#%]{8,64}$"'],
  ...[
    "password: ENC[AES256_GCM,data:Zm9v,type:str]",
    "kind: Secret\ndata:\n  uri: ENC[AES256_GCM,data:Zm9v,type:str]\n",
  ],
  // Code and prose
  ...['["username", "password", "passwordConfirmation"]', 'token || "anonymous"', "secrets:\n  db: shop-db-main\n"],
  ...["token = uuid.uuid4().hex", "secret = base64.b32encode(raw).decode()", 'user_pass = "{0}:{1}"'],
  ...[
    "login({ user, password: hashed })",
    "def login(password: str):",
    "  password = given\n",
    "{\n  password: entered\n}",
  ],
  ...[
    "Promise<Token>",
    "run --password <password> now",
    "The default password is shown once.",
    "if (token == other) {",
  ],
  ...[
    '_secretsManager = {"_secretsManager": "eu"}',
    'token: "ETH"',
    'credentials: "include"',
    "data:\n  mode: YWRtaW4=\n",
  ],
  "apiVersion: v1\ndata:\n  mode: cHJvZHVjdGlvbg==\nkind: ConfigMap\n",
];
